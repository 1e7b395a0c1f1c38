import logging
import sys
from collections import Counter

from tests.faults.simulation.run import run_seed

first, count = int(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1
logging.disable(logging.WARNING)  # Thousands of gangs are undone on purpose.
totals = Counter()
for seed in range(first, first + count):
    totals += run_seed(seed)
print(f"{count} seeds passed:", ", ".join(f"{amount} {what}" for what, amount in sorted(totals.items())))
