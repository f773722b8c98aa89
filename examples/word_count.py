"""A process tool that counts words. To add it, put this in haft.toml:

[[process]]
name = "word_count"
description = "Counts the words in a text."
command = ["python3", "/path/to/word_count.py"]
sandbox = true
"""

import json
import sys
from collections import Counter


def main() -> None:
    words = json.load(sys.stdin)["input"].lower().split()
    if not words:
        json.dump({"success": False, "error": "The text has no words."}, sys.stdout)
        return
    commonest = dict(Counter(words).most_common(5))
    json.dump({"output": f"{len(words)} words", "structured": commonest}, sys.stdout)


if __name__ == "__main__":
    main()
