"""A language model plays Bezique against `random`: a local one, or one behind a server.

    pip install transformers
    python language_model.py HuggingFaceTB/SmolLM2-135M-Instruct --rules mini --brief --tokens 12

    pip install openai
    python language_model.py MODEL --url http://HOST:PORT/v1

The server is any that offers OpenAI's chat completions. If it needs a key, put that in the
environment variable LANGUAGE_MODEL_KEY.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tyro

import agents
import bezique_env as bz
from agents.language import CutOff, default_prompt


def brief_prompt(view: bz.View) -> str:
    """A very small model gets lost in the rules, and only recites them. This leaves them out."""
    position = bz.language.describe_view(view)
    return f"{position}\n\nWhich of the legal moves do you choose? Name just one."


def local_model(name: str, tokens: int, opening: str) -> Callable[[list[str]], list[str]]:
    """A chat model run by `transformers`, which answers the prompts of several games at once.

    With an `opening`, each answer is made to begin so, and ends with its first sentence.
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
        stop = {"stop_strings": ["\n", "."], "tokenizer": tokenizer} if opening else {}
        outputs = network.generate(**inputs, max_new_tokens=tokens, do_sample=False, **stop)
        written = outputs[:, inputs["input_ids"].shape[1] :]
        texts = tokenizer.batch_decode(written, skip_special_tokens=True)
        ends = (tokenizer.eos_token_id, tokenizer.pad_token_id)
        return [
            (CutOff if len(ids) == tokens and ids[-1] not in ends else str)(opening + text)
            for ids, text in zip(written.tolist(), texts, strict=True)
        ]

    return answer


def served_model(
    name: str, url: str, tokens: int | None, temperature: float | None
) -> Callable[[str], str | None]:
    """A model behind an OpenAI-compatible server.

    The client retries what is worth retrying, when the server says to. Reasoning models refuse
    some settings, so only those that were given are sent.
    """
    from openai import OpenAI

    given: dict[str, Any] = {"max_completion_tokens": tokens, "temperature": temperature}
    settings = {key: value for key, value in given.items() if value is not None}
    # The key is named apart from OpenAI's own, so that this never goes to another server.
    key = os.environ.get("LANGUAGE_MODEL_KEY", "none")
    client = OpenAI(base_url=url, api_key=key, timeout=300, max_retries=5)

    def answer(prompt: str) -> str | None:
        reply = client.chat.completions.create(
            model=name, messages=[{"role": "user", "content": prompt}], **settings
        )
        if not (reply.choices and (choice := reply.choices[0]).message):
            return None
        text = choice.message.content
        return CutOff(text or "") if choice.finish_reason == "length" else text

    return answer


def main(
    model: str,
    /,
    url: str | None = None,
    rules: str = "two_player",
    deals: int = 8,
    brief: bool = False,
    tokens: int | None = None,
    temperature: float | None = None,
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
        tokens: The most that an answer may have. By default a server decides, and here it is 512.
        temperature: For a server, which by default uses its own.
        at_once: How many games are asked about together.
        retries: How often a refused answer is sent back.
        out: A folder for the games, the transcripts and the report. A run in it is resumed.
    """
    prompt = brief_prompt if brief else default_prompt
    if url:
        served = served_model(model, url, tokens, temperature)
        agent = agents.LanguageAgent(
            served, prompt=prompt, threads=at_once, retries=retries, waits=()
        )
    else:
        local = local_model(model, tokens or 512, "Answer:" if brief else "")
        agent = agents.LanguageAgent(local, prompt=prompt, batch_size=at_once, retries=retries)
    players, is_kept = {model: agent, "random": "random"}, out is not None
    print(agents.evaluate(players, rules, deals, out=out, records=is_kept, resume=is_kept))


if __name__ == "__main__":
    tyro.cli(main)
