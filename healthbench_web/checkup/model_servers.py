"""Each model server is asked for its list of models, the way that a job would call it. That costs nothing."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

import openai

from grading.llm import servers
from grading.llm.client import Client
from grading.llm.config import ModelConfig
from grading.llm.outcomes import CallFailed, StopJob
from healthbench_web.checkup.findings import Finding, Level
from reviews.core.display import counted
from reviews.core.errors import UserError

T = TypeVar("T")
TIMEOUT = 15
NO_SUCH_ROUTE = (404, 405)


def check() -> Iterator[Finding]:
    listed = _read(servers.configured, "OPENAI_BASE_URL or HEALTHBENCH_MODEL_SERVERS")
    approved = _read(servers.approved, "HEALTHBENCH_TRIAL_SERVERS")
    for url in dict.fromkeys([*listed, *approved]):
        variable = listed.get(url)
        lacks_key = bool(variable and not os.environ.get(variable, "").strip())
        if lacks_key and url == servers.OPENAI and url not in approved:
            yield Finding(Level.NOTE, f"{url} was not tried, since {variable} is not set.")
        elif lacks_key and url != servers.default():
            yield Finding(Level.WRONG, f"{url} has its key in {variable}, which is not set. Set it.")
        else:
            yield _tried(ModelConfig(base_url=url, model="any", timeout=TIMEOUT).cleared(url in approved))
    yield from _patient_data(listed, approved)


def _read(setting: Callable[[], T], variables: str) -> T:
    try:
        return setting()
    except UserError as error:
        raise UserError(f"{variables} cannot be read. {error}") from None


def _tried(config: ModelConfig) -> Finding:
    url = config.base_url
    try:
        count = asyncio.run(_count_models(config))
    except (StopJob, UserError) as error:
        return Finding(Level.WRONG, f"{url}: {error}")
    except CallFailed as error:
        remedy = "Check its address, any HTTPS_PROXY, and that this machine trusts its certificate."
        return Finding(Level.WRONG, f"{url}: {str(error).rstrip(': .')}. {remedy}")
    if count is None:
        return Finding(
            Level.NOTE, f"{url} answers but lists no models, so its key and its path (often /v1) are untried."
        )
    return Finding(Level.OK, f"{url} lists {counted(count, 'model')}.")


async def _count_models(config: ModelConfig) -> int | None:
    client = Client(config)
    async with client.sdk:
        with client.translating_errors({}):
            try:
                reply = await client.sdk.models.with_raw_response.list()
            except openai.APIStatusError as error:
                if error.status_code in NO_SUCH_ROUTE:
                    return None
                raise
    match client.decode(reply.content):
        case {"data": [*models]} | [*models]:
            return len(models)
    return None


def _patient_data(listed: Collection[str], approved: list[str]) -> Iterator[Finding]:
    if not approved:
        yield Finding(Level.NOTE, "None gets patient data, since HEALTHBENCH_TRIAL_SERVERS is not set.")
    for url in approved:
        if url in listed:
            yield Finding(Level.OK, f"{url} is approved for patient data.")
        else:
            remedy = "Pages offer it only once it is in HEALTHBENCH_MODEL_SERVERS too."
            yield Finding(Level.NOTE, f"{url} is approved for patient data. {remedy}")
