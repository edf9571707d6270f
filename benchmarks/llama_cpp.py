"""Both SDK paths against a real server: llama.cpp's `llama-server`, which must be on the PATH, on loopback."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import hbelief as hb
from benchmarks.local_model import MODEL


def write_gguf(path: Path) -> None:
    network, tokenizer = (
        AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32),
        AutoTokenizer.from_pretrained(MODEL),
    )
    config, writer = network.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
    special = tokenizer.added_tokens_decoder
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in range(len(tokens))]
    )
    writer.add_token_merges(
        [" ".join(merge) for merge in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]]
    )
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in network.named_parameters():
        weights = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates a head's two halves against each other, and llama.cpp its neighbouring rows.
            weights = (
                weights.reshape(-1, 2, config.head_dim // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            )
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def wait_for(url: str) -> None:
    for _ in range(600):
        with suppress(OSError), urlopen(f"{url}/health"):
            return
        time.sleep(0.1)
    raise SystemExit("llama-server did not start")


def main() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_gguf(folder / "model.gguf")
        command = ["llama-server", "--model", folder / "model.gguf", "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(url)
                for kind, base_url in (("openai", f"{url}/v1"), ("anthropic", url)):
                    agent = hb.get_agent(f"{kind}:smollm", base_url=base_url, max_tokens=24)
                    played = hb.run("partial", agent, subjects=2, max_calls=24, out=folder / f"{kind}.csv")
                    print(f"\n{kind}\n{played}")
                    for line in (folder / f"{kind}.transcript.jsonl").read_text().splitlines()[2:10]:
                        entry = json.loads(line)
                        print(f"  {entry['options']} {entry['reply']!r} ({entry['stop_reason']}): {entry['choice']}")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
