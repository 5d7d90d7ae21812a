"""`make soak`: the soak test over many seeds, beside the three baselines."""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from sendledger_local.collector import collect_seldom
from soak import baselines, stories, summary
from soak.figures import Result, run_seed

_LEAST_FAULTED = 0.3
_OURS = "Sendledger"


def _one_seed(size: int, seed: int) -> dict[str, Result]:
    ours, scenario = run_seed(seed, size), stories.draw(seed, size)
    # The baselines know nothing of cancels, suppression or guards, so they get only the mail that was wanted.
    scenario.intents = [intent for intent in scenario.intents if intent.number in ours.wanted]
    others = {name: baselines.measure(scenario, policy) for name, policy in baselines.BASELINES.items()}
    return {_OURS: ours, **others}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=180, help="how many")
    parser.add_argument(
        "--size", type=int, default=120, choices=range(10, 1001), metavar="10..1000", help="messages a seed"
    )
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args(arguments)
    collect_seldom()
    seeds, began = range(options.seed, options.seed + options.seeds), time.monotonic()
    totals = {name: Result() for name in (_OURS, *baselines.BASELINES)}
    total = totals[_OURS]
    with ProcessPoolExecutor(options.processes, initializer=collect_seldom) as pool:
        # One process means this one, where a debugger can follow.
        run = pool.map if options.processes > 1 else map
        for seed, results in zip(seeds, run(partial(_one_seed, options.size), seeds), strict=True):
            for name, result in results.items():
                totals[name].add(result)
            progress = f"{total.figures['messages']:,} messages, {len(total.violations)} violations"
            print(
                f"seed {seed} of {seeds[0]}-{seeds[-1]}: {progress}, {time.monotonic() - began:.0f} s",
                flush=True,
            )
            if violations := results[_OURS].violations:
                print(*violations, sep="\n")
                print(
                    f'To repeat: make soak ARGS="--seed {seed} --seeds 1 --size {options.size}"', flush=True
                )
    print("", *summary.table(totals), "", *summary.notes(total), sep="\n")
    faulted = total.figures["faulted"] >= _LEAST_FAULTED * total.figures["messages"]
    passed = faulted and not total.violations
    print("Passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
