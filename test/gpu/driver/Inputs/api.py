"""The driver's preconditions, the order of its streams, and its graphs."""

import ctypes
import struct
import threading
import unittest

import cuda
from cuda import call, make

PTX = """
.version 7.0
.target sm_80
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
// Adds one to the first word, and sets the condition to whether that is below the second.
.visible .entry count(.param .u64 words, .param .u64 condition) .reqntid 1 {
  .reg .b32 %x<2>;
  .reg .b64 %d;
  .param .b64 handle;
  .param .b32 value;
  ld.param.u64 %d, [words];
  ld.global.v2.u32 {%x0, %x1}, [%d];
  add.u32 %x0, %x0, 1;
  st.global.u32 [%d], %x0;
  set.lt.u32.u32 %x0, %x0, %x1;
  ld.param.u64 %d, [condition];
  st.param.b64 [handle], %d;
  st.param.b32 [value], %x0;
  call.uni cudaGraphSetConditional, (handle, value);
}
.visible .entry spin(.param .u64 flag) {
  .reg .pred %set;
  .reg .b32 %x;
  .reg .b64 %d;
  ld.param.u64 %d, [flag];
again:
  ld.volatile.global.u8 %x, [%d];
  setp.ne.u32 %set, %x, 0;
  @!%set bra again;
}"""
IF, WHILE = 0, 1
NON_BLOCKING = 1


class Api(unittest.TestCase):
    def setUp(self) -> None:
        self.context = cuda.start()
        self.module = cuda.load(PTX)
        self.count, self.spin = (cuda.function(self.module, name) for name in ["count", "spin"])
        self.graph = make("cuGraphCreate", 0)

    def tearDown(self) -> None:
        make("cuCtxPopCurrent_v2")
        call("cuDevicePrimaryCtxRelease_v2", 0)

    def refused(self, error: str) -> unittest.case._AssertRaisesContext:
        return self.assertRaisesRegex(cuda.DriverError, error)

    def handle(self, default: int | None) -> int:
        flags = default is not None
        return make("cuGraphConditionalHandleCreate", self.graph, self.context, default or 0, flags)

    def add_conditional(self, handle: int, kind: int) -> int:
        """Returns the body."""
        node = (cuda.Word * 32)(13, 0, handle, kind | 1 << 32, 0, self.context)
        make("cuGraphAddNode_v2", self.graph, 0, 0, 0, node)
        return cuda.Word.from_address(node[4]).value

    def add_count(self, graph: int, words: int, handle: int) -> None:
        arguments = cuda.pointers(words, handle)
        node = struct.pack("P7I4P", self.count, *[1] * 6, 0, ctypes.addressof(arguments), 0, 0, 0)
        make("cuGraphAddKernelNode_v2", graph, 0, 0, node)

    def launch_graph(self) -> None:
        call("cuGraphLaunch", make("cuGraphInstantiateWithFlags", self.graph, 0), 0)

    def test_conditional_nodes(self) -> None:
        cases = [(WHILE, 1, 5), (WHILE, 0, 0), (IF, 1, 1), (IF, 0, 0)]
        words = [cuda.upload(struct.pack("2I", 0, 5)) for _ in cases]
        for (kind, default, _), address in zip(cases, words, strict=True):
            handle = self.handle(default)
            self.add_count(self.add_conditional(handle, kind), address, handle)
        self.launch_graph()
        self.assertEqual([cuda.download(a, 1)[0] for a in words], [trips for *_, trips in cases])

    def test_a_handle_has_exactly_one_node(self) -> None:
        handle = self.handle(1)
        with self.refused("INVALID_VALUE"):
            self.launch_graph()
        self.add_conditional(handle, IF)
        with self.refused("INVALID_VALUE"):
            self.add_conditional(handle, IF)

    def test_an_unset_condition_fails_everything_after(self) -> None:
        self.add_conditional(self.handle(None), IF)
        self.launch_graph()
        with self.refused("LAUNCH_FAILED"):
            call("cuCtxSynchronize")
        with self.refused("LAUNCH_FAILED"):
            make("cuMemAlloc_v2", 1)

    def test_another_stream_ends_a_graph(self) -> None:
        words, handle = cuda.upload(struct.pack("2I", 0, 2**32 - 1)), self.handle(1)
        self.add_count(self.add_conditional(handle, WHILE), words, handle)
        call("cuCtxSynchronize")
        self.launch_graph()
        call("cuMemsetD8Async", words + 4, 0, 4, make("cuStreamCreate", NON_BLOCKING))
        self.assertEqual(cuda.download(words + 4, 4), bytes(4))

    def test_another_thread_ends_a_kernel(self) -> None:
        flag, stream = cuda.upload(bytes(1)), make("cuStreamCreate", NON_BLOCKING)
        call("cuCtxSynchronize")

        def cancel() -> None:
            call("cuCtxSetCurrent", self.context)
            call("cuMemsetD8Async", flag, 1, 1, stream)
            call("cuStreamSynchronize", stream)

        cuda.launch(self.spin, flag, threads=4)
        thread = threading.Timer(0.05, cancel)
        thread.start()
        self.assertEqual(cuda.download(flag, 1), b"\1")
        thread.join()

    def test_work_is_unseen_until_awaited(self) -> None:
        first, second = (make("cuStreamCreate", NON_BLOCKING) for _ in range(2))
        address, event = make("cuMemAlloc_v2", 1), make("cuEventCreate", 0)
        host = ctypes.c_uint8.from_address(make("cuMemAllocHost_v2", 1))
        host.value = 0
        call("cuMemsetD8Async", address, 7, 1, first)
        call("cuEventRecord", event, first)
        self.assertNotEqual(cuda.download(address, 1), b"\7")
        call("cuStreamWaitEvent", second, event, 0)
        call("cuMemcpyDtoHAsync_v2", ctypes.byref(host), address, 1, second)
        self.assertEqual(host.value, 0)
        call("cuStreamSynchronize", second)
        self.assertEqual(host.value, 7)

    def test_an_upload_reads_its_source_late(self) -> None:
        address, source = make("cuMemAlloc_v2", 1), ctypes.c_uint8(1)
        call("cuMemcpyHtoDAsync_v2", address, ctypes.byref(source), 1, 0)
        source.value = 2
        self.assertEqual(cuda.download(address, 1), b"\2")

    def test_limits(self) -> None:
        flag = cuda.upload(b"\1")
        call("cuFuncSetAttribute", self.spin, 8, 163 << 10)
        cuda.launch(self.spin, flag, shared=163 << 10)
        with self.refused("INVALID_VALUE"):
            call("cuFuncSetAttribute", self.spin, 8, 164 << 10)
        with self.refused("INVALID_VALUE"):
            cuda.launch(self.count, flag, 0, threads=2)
        with self.refused("INVALID_VALUE"):
            cuda.download(flag, 2)
        with self.refused("OUT_OF_MEMORY"):
            make("cuMemAlloc_v2", 1 << 40)

    def test_modules(self) -> None:
        with self.refused("UNSUPPORTED_PTX_VERSION"):
            cuda.load(PTX.replace("7.0", "9.1"))
        with self.refused("INVALID_PTX"):
            cuda.load(PTX.replace("sm_80", "sm_90"))
        with self.refused("NO_BINARY_FOR_GPU"):
            make("cuModuleLoadData", struct.pack("18sH28xI12x", b"\x7fELF", 190, 80))
        call("cuModuleUnload", self.module)
        with self.refused("INVALID_HANDLE"):
            cuda.launch(self.spin, 0)

    def test_a_context_must_be_current(self) -> None:
        make("cuCtxPopCurrent_v2")
        with self.refused("INVALID_CONTEXT"):
            make("cuMemAlloc_v2", 1)
        call("cuCtxPushCurrent_v2", self.context)


if __name__ == "__main__":
    unittest.main()
