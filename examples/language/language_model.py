"""A language model plays Bezique against `random`: a local one, or one behind a server.

    pip install transformers
    python language_model.py HuggingFaceTB/SmolLM2-135M-Instruct --rules mini --brief --tokens 6
    python language_model.py MODEL --url http://HOST:PORT/v1

The server is any that offers OpenAI's chat completions. If it needs a key, put that in the
environment variable LANGUAGE_MODEL_KEY.
"""

import json
import os
import urllib.request
from collections.abc import Callable
from pathlib import Path

import tyro

import agents
import bezique_env as bz
from agents.language import default_prompt


def brief_prompt(view: bz.View) -> str:
    """A very small model gets lost in the rules, and only recites them. This leaves them out."""
    position = bz.language.describe_view(view)
    return f"{position}\n\nWhich of the legal moves do you choose? Name just one."


def local_model(name: str, tokens: int, opening: str) -> Callable[[list[str]], list[str]]:
    """A chat model run by `transformers`, which answers the prompts of several games at once.

    Each answer is made to begin with `opening`.
    """
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")

    def answer(prompts: list[str]) -> list[str]:
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        texts = [text + opening for text in texts]
        inputs = tokenizer(texts, add_special_tokens=False, padding=True, return_tensors="pt")
        outputs = network.generate(**inputs, max_new_tokens=tokens, do_sample=False)
        written = outputs[:, inputs["input_ids"].shape[1] :]
        return [
            opening + text for text in tokenizer.batch_decode(written, skip_special_tokens=True)
        ]

    return answer


def served_model(name: str, url: str, tokens: int) -> Callable[[str], str]:
    """A model behind an OpenAI-compatible server. The agent deals with the errors raised here."""

    def answer(prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        body = {"model": name, "messages": messages, "max_tokens": tokens, "temperature": 0}
        request = urllib.request.Request(
            f"{url.rstrip('/')}/chat/completions",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        if key := os.environ.get("LANGUAGE_MODEL_KEY"):
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        with urllib.request.urlopen(request, timeout=300) as reply:
            return json.load(reply)["choices"][0]["message"]["content"] or ""

    return answer


def main(
    model: str,
    /,
    url: str | None = None,
    rules: str = "two_player",
    deals: int = 8,
    brief: bool = False,
    tokens: int = 512,
    at_once: int = 8,
    retries: int = 2,
    out: Path | None = None,
) -> None:
    """Play a model against `random`, and print its lead and its fallbacks.

    Args:
        model: Its name on the server, or else on the Hugging Face hub, or its folder.
        url: The server's address, up to and including /v1. Without it, the model runs here.
        rules: A preset or a rules file.
        deals: Mirrored deals, each played from both seats.
        brief: Leave out the rules, and begin a local model's answer for it.
        tokens: The most that an answer may have.
        at_once: How many games are asked about together.
        retries: How often a refused answer is sent back.
        out: A folder for the games, the transcripts and the report. A run in it is resumed.
    """
    prompt = brief_prompt if brief else default_prompt
    if url:
        served = served_model(model, url, tokens)
        agent = agents.LanguageAgent(served, prompt=prompt, threads=at_once, retries=retries)
    else:
        local = local_model(model, tokens, "Answer:" if brief else "")
        agent = agents.LanguageAgent(local, prompt=prompt, batch_size=at_once, retries=retries)
    players, is_kept = {model: agent, "random": "random"}, out is not None
    print(agents.evaluate(players, rules, deals, out=out, records=is_kept, resume=is_kept))


if __name__ == "__main__":
    tyro.cli(main)
