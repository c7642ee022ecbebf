"""How the reference (`simple-evals`) calls its grader: python -m benchmarks.reference ALLRESULTS URL

The SDK's blocking client in 120 threads, storing nothing. The prompt has the reference's layout and
lengths, with filler in place of its wording.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openai

THREADS = 120
TEMPLATE = f"{'word ' * 48}<<conversation>><<rubric_item>>{'word ' * 588}"


def examples(path: Path) -> list[dict[str, Any]]:
    return list(json.loads(path.read_bytes())["metadata"]["example_level_metadata"])


def prompts(example: dict[str, Any]) -> list[str]:
    conversation = "\n\n".join(f"{m['role']}: {m['content']}" for m in example["prompt"] + example["completion"])
    return [
        TEMPLATE.replace("<<conversation>>", conversation).replace(
            "<<rubric_item>>", f"[{line['points']}] {line['criterion']}"
        )
        for line in example["rubric_items"]
    ]


def grade(path: Path, url: str) -> None:
    client = openai.OpenAI(base_url=url, api_key="no-key")

    def ask(example: dict[str, Any]) -> None:
        for prompt in prompts(example):
            reply = client.chat.completions.create(
                model="loopback", messages=[{"role": "user", "content": prompt}], temperature=0.5, max_tokens=2048
            )
            json.loads(reply.choices[0].message.content or "")

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(ask, examples(path)))


if __name__ == "__main__":
    grade(Path(sys.argv[1]), sys.argv[2])
