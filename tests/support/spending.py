"""Trials in a made-up world, billed by a provider that caches, whose true causes are known."""

import random
from dataclasses import dataclass, field, replace

from armslength.gateway.spending_meter import SpendingMeter
from armslength.results.usage import Tokens

from support.results import answer, trial

RATES = {"input": 3, "cache_read": 0.3, "cache_write": 3.75, "cache_write_1h": 6, "output": 15}
PRICES = "/".join(map(str, RATES.values()))


@dataclass(frozen=True)
class Way:
    """How an arm's agent works. Sizes are in tokens."""

    text: int = 0
    turns: int = 10
    output: int = 200
    results: int = 1500
    last_turns: int = 0  # more, and short, at the end
    cache_misses: int = 0
    model_s: float = 1  # for each turn
    turns_after: dict = field(default_factory=dict)
    seconds_in: dict = field(default_factory=dict)


def worked(way, prompt=15_000):
    """The fields of a trial."""
    sizes = [(way.output, way.results)] * way.turns + [(60, 40)] * way.last_turns
    rates = {kind: rate / 1e6 for kind, rate in RATES.items()}
    meter = SpendingMeter()
    total = Tokens()
    cached, sent = 0, prompt + way.text
    for turn, (output, results) in enumerate(sizes):
        if 2 <= turn < 2 + way.cache_misses:
            cached = 0
        tokens = Tokens(cache_read=cached, cache_write=sent - cached, output=output)
        meter.add("main", True, tokens, rates)
        meter.add_wait(100 * turn, 100 * turn + way.model_s)
        total += tokens
        cached, sent = sent, sent + output + results
    cost = sum(count * rates[kind] for kind, count in total)
    return {
        "cost_usd": cost,
        "cold_cost_usd": cost,
        "tokens": total.model_dump(),
        "models": [{"model": "m", "prices": PRICES, "requests": len(sizes)}],
        "metering": "whole",
        "seconds": 2 + way.model_s * len(sizes) + sum(way.seconds_in.values()),
        "spending": meter.spending.model_dump(),
        "habits": {"turns_after": way.turns_after, "seconds_in": way.seconds_in},
    }


def world(layer, native=Way(), tasks=30, noise=0.0, seed=0):
    """Tasks differ in their prompts. With `noise`, trials differ in their turns and sizes too."""
    chance = random.Random(seed)

    def varied(size):
        return round(size * chance.lognormvariate(0, noise))

    trials = []
    for task in range(tasks):
        prompt = chance.randrange(12_000, 18_000)
        for arm, way in (("native", native), ("layer", layer)):
            sizes = {name: varied(getattr(way, name)) for name in ("turns", "output", "results")}
            trials.append(trial(f"t{task}", arm, True, **worked(replace(way, **sizes), prompt)))
    return trials


def compared(trials, text=0, **fields):
    """As `compare` would have it, for a CLAUDE.md of this many tokens."""
    part = {"kind": "instructions", "name": "CLAUDE.md", "state": "whole", "tokens": text}
    mined = {each["task"]: "0" * 40 for each in trials}
    return answer(trials, **{"layers": {"layer": [part]}, "mined": mined, **fields})
