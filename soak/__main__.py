"""`make soak`: the soak test over many seeds, beside the two baselines."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from soak import baselines, stories
from soak.figures import TRUE_VERDICT_TARGET, Result, run_seed

_LEAST_FAULTED = 0.3
_ROWS = {
    "messages": "Messages",
    "send_faulted": "Met a provider fault on a send call",
    "lost": "Lost: left with no end state",
    "duplicate": "Unpermitted duplicates",
    "false_state": "False end states",
    "unsent": "Never went out, though never refused for good",
}


def _one_seed(size: int, seed: int) -> tuple[Result, dict[str, Counter[str]]]:
    scenario = stories.draw(seed, size)
    others = {name: baselines.measure(scenario, policy) for name, policy in baselines.BASELINES.items()}
    return run_seed(seed, size), others


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.2%})"


def _print_summary(total: Result, others: dict[str, Counter[str]]) -> None:
    figures = total.figures
    columns = {"Sendledger": figures, **others}
    print(f"\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for figure, label in _ROWS.items():
        print(f"| {label} | {' | '.join(f'{column[figure]:,}' for column in columns.values())} |")
    lines = {
        "Met a fault of any kind": _share(figures["faulted"], figures["messages"]),
        "Never went out": f"{figures['unsent_unknown']:,} unknown, {figures['unsent_expired']:,} expired",
        "Permitted duplicates under resend": figures["permitted_resend"],
        "Permitted duplicates under verify": figures["permitted_verify"],
        "True verdict, of all that went out": _share(figures["true_verdict"], figures["went_out"]),
        "True verdict, with keys and any fault": _share(figures["keyed_true"], figures["keyed"]),
        "... and nothing to forbid a replay": _share(figures["replayable_true"], figures["replayable"]),
        "... and only passing faults": _share(figures["passing_true"], figures["passing"]),
        "Seen": ", ".join(f"{name} {times:,}" for name, times in sorted(total.seen.items())),
        "Violations of any rule": len(total.violations),
    }
    print("", *(f"{label}: {text}" for label, text in lines.items()), sep="\n")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=180, help="how many")
    parser.add_argument(
        "--size", type=int, default=120, choices=range(10, 1001), metavar="10..1000", help="messages a seed"
    )
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args(arguments)
    seeds, began = range(options.seed, options.seed + options.seeds), time.monotonic()
    total, others = Result(), {name: Counter[str]() for name in baselines.BASELINES}
    with ProcessPoolExecutor(options.processes) as pool:
        # One process means this one, where a debugger can follow.
        run = pool.map if options.processes > 1 else map
        for seed, (result, theirs) in zip(seeds, run(partial(_one_seed, options.size), seeds), strict=True):
            total.add(result)
            for name, figures in theirs.items():
                others[name] += figures
            progress = f"{total.figures['messages']:,} messages, {len(total.violations)} violations"
            print(
                f"seed {seed} of {seeds[0]}-{seeds[-1]}: {progress}, {time.monotonic() - began:.0f} s",
                flush=True,
            )
            if stories_to_tell := result.violations + [f"no true verdict: {one}" for one in result.unknown]:
                print(*stories_to_tell, sep="\n")
                print(
                    f'To repeat: make soak ARGS="--seed {seed} --seeds 1 --size {options.size}"', flush=True
                )
    _print_summary(total, others)
    faulted = total.figures["faulted"] >= _LEAST_FAULTED * total.figures["messages"]
    passed = faulted and not total.violations and total.true_verdict_share >= TRUE_VERDICT_TARGET
    print("Passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
