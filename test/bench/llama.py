"""llama.cpp, through the C API that llama-cpp-python binds."""

import ctypes
import itertools
import json
from typing import NamedTuple

import gguf
import llama_cpp as api
import numpy as np

FILE_TYPES = {"Q8_0": api.LLAMA_FTYPE_MOSTLY_Q8_0, "Q4_0": api.LLAMA_FTYPE_MOSTLY_Q4_0}
CACHE_TYPES = {"f32": api.GGML_TYPE_F32, "f16": api.GGML_TYPE_F16, "q8_0": api.GGML_TYPE_Q8_0}

_quiet = api.llama_log_callback(lambda *_: None)
api.llama_log_set(_quiet, None)
api.llama_backend_init()
_library = api.llama_cpp._lib


def features():
    return f"llama-cpp-python {api.__version__}, {api.llama_print_system_info().decode()}"


def write_gguf(model, tokenizer, path):
    """Writes a Llama model of `transformers` in f32."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_token_merges([" ".join(pair) for pair in merges])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring features, where `transformers` pairs a head's halves.
            halves = weight.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source, target, kind):
    options = api.llama_model_quantize_default_params()
    options.ftype = FILE_TYPES[kind]
    if api.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options)):
        raise RuntimeError(f"llama.cpp cannot write {target}")


class Setting(NamedTuple):
    flash_attention: bool = True
    cache: str = "f16"
    batch: int = 512
    mmap: bool = True


def changes(tokens):
    """The choices to make in turn, for calls that read so many tokens."""
    attentions = itertools.product((True, False), CACHE_TYPES)
    yield [{"flash_attention": on, "cache": cache} for on, cache in attentions]
    yield [{"mmap": on} for on in (True, False)]
    if tokens > 1:
        yield [{"batch": batch} for batch in (64, 128, 256, 512, 1024) if batch <= tokens]


def _thread_pool(threads):
    """Without one, and without OpenMP, llama.cpp would start its threads anew for each call."""
    options = (ctypes.c_int64 * 128)()  # Room for a ggml_threadpool_params.
    _library.ggml_threadpool_params_init(options, threads)
    _library.ggml_threadpool_new.restype = ctypes.c_void_p
    return ctypes.c_void_p(_library.ggml_threadpool_new(options))


class Llama:
    """A model with a cache of `context` positions."""

    def __init__(self, path, setting, context, threads):
        options = api.llama_model_default_params()
        options.load_mode = api.LLAMA_LOAD_MODE_MMAP if setting.mmap else api.LLAMA_LOAD_MODE_NONE
        self.model = api.llama_model_load_from_file(bytes(path), options)
        options = api.llama_context_default_params()
        options.n_ctx = options.n_batch = context
        options.n_ubatch = setting.batch
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(setting.flash_attention)
        options.type_k = options.type_v = CACHE_TYPES[setting.cache]
        if setting.cache == "q8_0" and not setting.flash_attention:
            options.type_v = api.GGML_TYPE_F16  # Only flash attention reads quantised values.
        self.context = self.model and api.llama_init_from_model(self.model, options)
        if not self.context:
            raise RuntimeError(f"llama.cpp cannot load {path} with {setting}")
        self.pool = _thread_pool(threads)
        _library["llama_attach_threadpool"](ctypes.c_void_p(self.context), self.pool, self.pool)
        self.batch = api.llama_batch_init(context, 0, 1)
        for i in range(context):
            self.batch.n_seq_id[i], self.batch.seq_id[i][0] = 1, 0
        self.words = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self.model))

    def reader(self, tokens, start, every=False):
        """A function that reads the tokens from `start` on, and returns the scores after the last,
        or after every one. It holds until the next such function is made.
        """
        batch, memory = self.batch, api.llama_get_memory(self.context)
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i] = token, start + i
            batch.logits[i] = every or i == len(tokens) - 1
        shape = len(tokens) if every else 1, self.words

        def read():
            api.llama_memory_seq_rm(memory, 0, start, -1)
            if status := api.llama_decode(self.context, batch):
                raise RuntimeError(f"llama_decode returned {status}")
            return np.ctypeslib.as_array(api.llama_get_logits(self.context), shape)

        return read

    def close(self):
        api.llama_batch_free(self.batch)
        api.llama_free(self.context)
        api.llama_model_free(self.model)
        _library.ggml_threadpool_free(self.pool)
