add_executable(math-accuracy main.cc)
target_link_libraries(math-accuracy PRIVATE kiln_internal Threads::Threads)
add_test(NAME math_accuracy COMMAND math-accuracy --stride=10007 --samples=100000 --cpu=native,generic)
