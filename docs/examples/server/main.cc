// Serves shared libraries from hlo-compile over the Open Inference REST protocol.
#include <httplib.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "protocol.h"

ABSL_FLAG(std::string, host, "127.0.0.1", "the address to listen on");
ABSL_FLAG(int, port, 8000, "0 picks a free one");
ABSL_FLAG(size_t, max_request_bytes, 16 << 20, "a larger request gets status 413");

namespace {

using httplib::ContentReader, httplib::Request, httplib::Response;

constexpr char kJsonBytesHeader[] = "Inference-Header-Content-Length";
constexpr time_t kIdleSeconds = 60;

// httplib serves a connection on one thread from start to end, so idle and slow connections would
// use up any pool.
class ThreadForEachConnection : public httplib::TaskQueue {
 public:
  void enqueue(std::function<void()> serve) override {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      try {
        return std::thread(serve).detach();
      } catch (const std::system_error&) {
        continue;  // Until another connection ends.
      }
    }
  }
  void shutdown() override {}
};

// A request keeps the model that it started with alive, so a swap drops none.
class Slot {
 public:
  Slot(std::string name, std::string source) : name_(std::move(name)), source_(std::move(source)) {
    Reload();
  }

  // The old model stays if this throws.
  void Reload() {
    const std::lock_guard one_at_a_time(loading_);
    auto model = std::make_shared<Model>(source_);
    ModelMetadata(name_, *model);
    const std::lock_guard lock(mutex_);
    model_.swap(model);
  }

  std::shared_ptr<Model> model() {
    const std::lock_guard lock(mutex_);
    return model_;
  }

  // Requests take turns once their bodies have arrived, which bounds the number of contexts.
  Body Infer(const Body& request) {
    std::unique_lock lock(mutex_);
    has_turn_.wait(lock, [&] { return free_turns_ > 0; });
    --free_turns_;
    lock.unlock();
    const absl::Cleanup end_turn = [&] {
      const std::lock_guard again(mutex_);
      ++free_turns_;
      has_turn_.notify_one();
    };
    return ::Infer(name_, *model(), request);
  }

 private:
  const std::string name_, source_;
  std::mutex loading_, mutex_;
  std::shared_ptr<Model> model_;
  std::condition_variable has_turn_;
  unsigned free_turns_ = std::max(8U, std::thread::hardware_concurrency());
};

using Slots = std::map<std::string, Slot>;

void Answer(Response& response, int status, const Body& body) {
  response.status = status;
  response.set_content(body.bytes,
                       body.json_bytes ? "application/octet-stream" : "application/json");
  if (body.json_bytes) response.set_header(kJsonBytesHeader, std::to_string(*body.json_bytes));
}

using Action = std::function<Body(const std::string& name, Slot&, const Body& body)>;

// The route's first group is the name of a model.
void Serve(Slots& slots, const Action& action, const Request& request, const Body& body,
           Response& response) {
  const auto slot = slots.find(request.matches[1]);
  if (slot == slots.end()) return Answer(response, 404, ErrorBody("there is no such model"));
  try {
    Answer(response, 200, action(slot->first, slot->second, body));
  } catch (const std::invalid_argument& error) {
    Answer(response, 400, ErrorBody(error.what()));
  } catch (const std::exception& error) {
    Answer(response, 500, ErrorBody(error.what()));
  }
}

void AddRoutes(httplib::Server& server, Slots& slots) {
  const auto get = [&](const char* route, const Action& action) {
    server.Get(route, [&slots, action](const Request& request, Response& response) {
      Serve(slots, action, request, {}, response);
    });
  };
  // The body is counted as it arrives, because it may come in chunks or compressed.
  const auto post = [&](const char* route, const Action& action) {
    server.Post(route, [&slots, action](const Request& request, Response& response,
                                        const ContentReader& read) {
      const size_t limit = absl::GetFlag(FLAGS_max_request_bytes);
      Body body;
      size_t size = 0;
      if (request.is_multipart_form_data())
        return Answer(response, 400, ErrorBody("the request is not JSON"));
      const bool has_body =
          request.has_header("Content-Length") || request.has_header("Transfer-Encoding");
      const bool is_whole = !has_body || read([&](const char* bytes, size_t count) {
        size += count;
        if (size <= limit) body.bytes.append(bytes, count);
        return true;
      });
      if (size > limit)
        return Answer(response, 413,
                      ErrorBody("the request is over " + std::to_string(limit) + " bytes"));
      if (!is_whole) return Answer(response, 400, ErrorBody("the request's body is cut short"));
      if (request.has_header(kJsonBytesHeader) &&
          !absl::SimpleAtoi(request.get_header_value(kJsonBytesHeader), &body.json_bytes.emplace()))
        return Answer(response, 400, ErrorBody(std::string(kJsonBytesHeader) + " is no size"));
      Serve(slots, action, request, body, response);
    });
  };

  server.Get("/v2/?", [](const Request&, Response& response) {
    Answer(response, 200,
           {R"({"name":"kiln-server","version":"1","extensions":["binary_tensor_data"]})"});
  });
  server.Get("/v2/health/(live|ready)", [](const Request& request, Response& response) {
    Answer(response, 200, {"{\"" + request.matches[1].str() + "\":true}"});
  });
  get("/v2/models/([^/]+)(?:/versions/1)?/ready",
      [](auto&, auto&, auto&) { return Body{R"({"ready":true})"}; });
  get("/v2/models/([^/]+)(?:/versions/1)?",
      [](auto& name, Slot& slot, auto&) { return ModelMetadata(name, *slot.model()); });
  post("/v2/models/([^/]+)(?:/versions/1)?/infer",
       [](auto&, Slot& slot, auto& body) { return slot.Infer(body); });
  post("/v2/repository/models/([^/]+)/load", [](auto&, Slot& slot, auto&) {
    slot.Reload();
    return Body{"{}"};
  });
  // Otherwise httplib would hold the whole body of a request that matches no route.
  server.set_pre_routing_handler([](const Request& request, Response& response) {
    using enum httplib::Server::HandlerResponse;
    const bool is_post = request.method == "POST" &&
                         (request.path.ends_with("/infer") || request.path.ends_with("/load"));
    if (is_post || request.method == "GET" || request.method == "HEAD") return Unhandled;
    Answer(response, 404, ErrorBody("there is no such route"));
    response.set_header("Connection", "close");
    return Handled;
  });
  post("/().*", nullptr);
  server.Get(".*", [](const Request&, Response& response) {
    Answer(response, 404, ErrorBody("there is no such route"));
  });
}

int Main(const std::vector<char*>& words) {
  Slots slots;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string word = words[i], name = word.substr(0, word.find('='));
    if (name.empty() || name == word)
      throw std::runtime_error("expected NAME=LIBRARY.so, not " + word);
    slots.try_emplace(name, name, word.substr(name.size() + 1));
  }
  if (slots.empty()) throw std::runtime_error("expected NAME=LIBRARY.so; see --help");

  httplib::Server server;
  AddRoutes(server, slots);
  server.set_tcp_nodelay(true).set_keep_alive_max_count(1000).set_keep_alive_timeout(kIdleSeconds);
  server.new_task_queue = [] { return new ThreadForEachConnection; };
  // Each connection is an open file.
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  int listener = -1;
  // httplib's default, SO_REUSEPORT, would let a second server take half of the requests.
  server.set_socket_options([&](int socket) {
    listener = socket;
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  const std::string host = absl::GetFlag(FLAGS_host);
  int port = absl::GetFlag(FLAGS_port);
  if (port == 0) {
    port = server.bind_to_any_port(host);
  } else if (!server.bind_to_port(host, port)) {
    port = -1;
  }
  if (port < 0)
    throw std::runtime_error("cannot listen on " + host + ":" +
                             std::to_string(absl::GetFlag(FLAGS_port)));
  // httplib's own backlog is 5, past which a client waits a second to try again.
  listen(listener, SOMAXCONN);
  std::printf("listening on %s:%d\n", host.c_str(), port);
  std::fflush(stdout);
  return server.listen_after_bind() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("[FLAG...] NAME=LIBRARY.so[:PROGRAM]...");
  absl::SetFlagsUsageConfig({.contains_help_flags = [](absl::string_view file) {
    return absl::EndsWith(file, "main.cc");
  }});
  try {
    return Main(absl::ParseCommandLine(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
