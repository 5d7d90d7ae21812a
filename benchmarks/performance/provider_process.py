"""usage: python -m benchmarks.performance.provider_process LATENCY

The simulator in a process of its own. It prints its URL, and serves until its stdin closes.
"""

import sys

from sendledger.infra.clock import SystemClock
from sendledger_local.simulator import Simulator


def main(latency: float) -> None:
    simulator = Simulator(SystemClock())
    simulator.latency, simulator.magic = latency, False
    simulator.set_fate("delivered", after=0)
    with simulator.serve() as url:
        print(url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(float(sys.argv[1]))
