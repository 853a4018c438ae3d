"""A paid model as a program. A text's first word is its label, unless it is one of the words below.

Usage: paid_command.py LOG [ANSWERS_BEFORE_DYING]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

# A child that shows that it lives by a connection to the port in the text, if there is one.
HOLDS_A_SOCKET = """
import socket, sys, time
held = [socket.create_connection(("127.0.0.1", int(port))) for port in sys.argv[1:]]
time.sleep(60)
"""


def main():
    held = None
    with Path(sys.argv[1]).open("a", buffering=1) as log:
        for count, line in enumerate(sys.stdin):
            asked = json.loads(line)
            log.write(line)
            word = asked["text"].split()[0]
            if str(count) in sys.argv[2:]:
                sys.exit(f"out of memory, with the key {os.environ.get('OPENAI_API_KEY')}")
            answer = {"id": asked["id"], "label": None if word == "refuse" else word}
            if "+" in word:
                answer["label"] = list(filter(None, word.split("+")))
            if word == "crash":
                sys.exit("cannot read that")
            if word == "hang":
                subprocess.Popen([sys.executable, "-S", "-c", HOLDS_A_SOCKET, *asked["text"].split()[2:]])
                time.sleep(60)
            if word == "chatter":
                print("Loading the model")
            if "$" in asked["text"]:
                answer["cost"] = float(asked["text"].split("$")[1])
            if "late" in asked["text"] and held is None:
                held = answer
                continue
            for one in filter(None, [answer, held]):
                print(json.dumps(one))
            held = None


if __name__ == "__main__":
    main()
