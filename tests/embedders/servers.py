"""Endpoints on loopback: a mock for embeddings that can be told to fail, and llama.cpp's server."""

import json
import re
import socket
import subprocess
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np

from tests.serving.fakes import wait_until


def bag_of_words(texts, width=48, salt=""):
    """Each word has a random direction, which the salt changes."""

    def direction(word):
        return np.random.default_rng(zlib.crc32((salt + word).encode())).normal(size=width)

    return np.array([sum(map(direction, text.lower().split())) for text in texts])


class Mock(ThreadingHTTPServer):
    """`answer(texts)` gives vectors, or a pair of an HTTP status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.requests = bag_of_words, []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "path": self.path, "headers": str(self.headers)})
        found = self.server.answer(request["input"])
        if not isinstance(found, tuple):
            rows = [{"index": i, "embedding": list(row)} for i, row in enumerate(found)]
            found = 200, json.dumps({"data": rows[::-1], "model": request["model"]})
        with suppress(OSError):  # The client may have stopped waiting.
            self.send_response(found[0])
            self.send_header("Content-Type", "text/html" if "<" in found[1] else "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(found[1].encode())

    def log_message(self, *_):
        pass


@contextmanager
def mock_endpoint():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


BERT_TENSORS = {
    "embeddings.word_embeddings": "token_embd",
    "embeddings.position_embeddings": "position_embd",
    "embeddings.token_type_embeddings": "token_types",
    "embeddings.LayerNorm": "token_embd_norm",
    **{f"attention.self.{name}": f"attn_{name[0]}" for name in ("query", "key", "value")},
    "attention.output.dense": "attn_output",
    "attention.output.LayerNorm": "attn_output_norm",
    "intermediate.dense": "ffn_up",
    "output.dense": "ffn_down",
    "output.LayerNorm": "layer_output_norm",
}


def write_gguf(name, path):
    """A BERT sentence model of the hub, as llama.cpp reads it."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    config, tokenizer = (
        json.loads(Path(hf_hub_download(name, file)).read_bytes())
        for file in ("config.json", "tokenizer.json")
    )
    vocabulary = tokenizer["model"]["vocab"]
    out = gguf.GGUFWriter(path, "bert")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(config["num_attention_heads"])
    out.add_layer_norm_eps(config["layer_norm_eps"])
    out.add_causal_attention(False)
    out.add_pooling_type(gguf.PoolingType.MEAN)
    out.add_tokenizer_model("bert")
    out.add_token_type_count(2)
    # It marks the start of a word, where BERT marks a continuation.
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_token_list([re.sub("^▁(##|(?=\\[.+\\]$))", "", "▁" + token) for token in tokens])
    for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        block, part, kind = re.fullmatch(r"(?:encoder.layer.(\d+).)?(.*)\.(\w+)", key).groups()
        if part in BERT_TENSORS:
            out.add_tensor(f"{f'blk.{block}.' if block else ''}{BERT_TENSORS[part]}.{kind}", tensor)
    return _written(out, path)


LLAMA_TENSORS = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{name}_proj": f"attn_{name}" for name in "qkv"},
    "self_attn.o_proj": "attn_output",
    **{f"mlp.{name}_proj": f"ffn_{name}" for name in ("gate", "up", "down")},
}


def write_llama_gguf(name, path):
    """A SmolLM chat model of the hub, as llama.cpp reads it."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(name, file)).read_bytes())
        for file in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    vocabulary = tokenizer["model"]["vocab"]
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_head_count(heads["q"])
    out.add_head_count_kv(heads["k"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType["CONTROL" if x in special else "NORMAL"] for x in tokens])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_chat_template(chat["chat_template"])
    for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        block, part = re.fullmatch(r"model.(?:layers.(\d+).)?(.*)\.weight", key).groups()
        array = (tensor.half() if tensor.ndim == 2 else tensor.float()).numpy()
        if count := heads.get(LLAMA_TENSORS[part].removeprefix("attn_")):
            # It rotates neighbouring dimensions together, where Transformers pairs the halves.
            array = array.reshape(count, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        out.add_tensor(f"{f'blk.{block}.' if block else ''}{LLAMA_TENSORS[part]}.weight", array)
    return _written(out, path)


def _written(out, path):
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path


@contextmanager
def llama_server(model, key, *options):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = ["llama-server", "-m", model, *options, "--api-key", key, "--threads", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:

        def is_up():
            assert server.poll() is None, "llama-server has stopped"
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

        try:
            wait_until(is_up)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
