"""A long session in the real window, with failing devices; a random walk; and a closing during each kind of long job.

While a camera is recorded, a seeded script switches sources, methods, views, regions and workspaces. The run fails on
an unexpected exception, a hang, a thread, process or file left open, a damaged or temporary file, or memory that grows
by 5% after the warm-up. It needs about 3 GB of disk in the temporary folder. Timing decides some of what happens, so
a seed repeats the moves but not every frame.

Run it on a desktop, or with: xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/soak
"""

import argparse
import faulthandler
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from soak_exits import close_during_each
from soak_lab import COLOUR, Lab
from soak_memory import Gauge, judge
from soak_moves import Script
from soak_operator import at_the_window
from soak_walk import walk
from soak_watch import Watch, pat_watchdog

from polarlab.app.gui.main import start_application
from polarlab.app.workflows.runtime.places import start_logging

_CHECKPOINTS_IN_WARM_UP = 3


def soak(lab, watch, options):
    gauge, interval_s = Gauge(), 60 * options.warm_up / _CHECKPOINTS_IN_WARM_UP
    gauge.start()
    with at_the_window(lab, watch, "The session") as operator:
        script = Script(operator, options.seed)
        operator.open_camera(COLOUR)
        operator.connect_motors()
        print("Minute  At rest (MB)  Mean (MB)  Peak (MB)  Threads  Handles  Qt objects", flush=True)
        began_s = time.monotonic()
        for number in range(1, 2 if lab.short else max(round(60 * options.minutes / interval_s), 1) + 1):
            while (
                script.done.total() < len(script.moves)
                if lab.short
                else time.monotonic() < began_s + number * interval_s
            ):
                script.play_one()
            print("{:6.1f}{:14.0f}{:11.0f}{:11.0f}{:9}{:9}{:12}".format(*gauge.take(script, began_s)), flush=True)
        print(judge(gauge.checkpoints, watch))
        script.totals["seconds in all"] = time.monotonic() - began_s
        script.record()
        operator.close(patient=True)
        print_counts("Moves", script.done)
        print_counts("Totals", script.totals)
        print_counts("Errors that the window showed", operator.errors)
    gauge.ended.set()
    gauge.join()


def print_counts(title, counts):
    alike = Counter()
    for words, count in counts.items():
        alike[re.sub(r"\d[\d.-]*", "#", words)[:110]] += count
    if alike:
        print(f"\n{title}", *(f"{count:8.0f}  {words}" for words, count in sorted(alike.items())), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30, help="of the session; 0 leaves it out")
    parser.add_argument("--warm-up", type=float, default=5, help="the minutes in which memory may grow")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exits", nargs="*", metavar="WORD", help="close only during jobs so named; no word, none")
    parser.add_argument("--walk", type=int, default=5000, metavar="STEPS", help="of the random walk; 0 leaves it out")
    parser.add_argument("--short", action="store_true", help="small frames, and each move once, as in the tests")
    options, watch = parser.parse_args(), Watch()
    sys.stdout.reconfigure(errors="backslashreplace")
    faulthandler.enable()
    with tempfile.TemporaryDirectory(prefix="polarlab-soak-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve()
        # No real camera or motor is ever opened.
        os.environ.update(POLARLAB_HOME=str(home), POLARLAB_SIMULATOR_PRODUCERS_ONLY="1")
        os.environ["POLARLAB_SERIAL_PORTS"] = str(home / "no port")
        start_logging()
        start_application()
        pat_watchdog()
        lab = Lab(home / "inputs", short=options.short)
        with lab.plugged_in():
            if options.minutes:
                soak(lab, watch, options)
            if options.walk:
                print_counts("Steps of the random walk", walk(lab, watch, options.seed, options.walk))
            if options.exits != []:
                print("\nClosing the window during")
                for job, outcome in close_during_each(lab, watch, options.exits):
                    print(f"  {job:36}{outcome}", flush=True)
    print_counts("Remarks by Qt", watch.remarks)
    print(f"\nFAILED, with {len(watch.faults)} different faults." if watch.faults else "\nPassed.")
    return bool(watch.faults)


if __name__ == "__main__":
    sys.exit(main())
