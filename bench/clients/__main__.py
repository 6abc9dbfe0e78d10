"""The process behind a Client. It reads requests as lines, and answers with pickles."""

import os
import pickle
import sys

from bench import timing
from bench.clients import CLIENTS

client, runtime = sys.argv[1:]
with os.fdopen(os.dup(1), "wb") as answers:
    os.dup2(2, 1)  # clients print
    job = CLIENTS[client]()
    for request in sys.stdin:
        result = {"work": job, "settle": timing.settle}[request.strip()]()
        if result and runtime == "graft":
            assert os.path.exists(os.environ["GRAFT_EXEC_MARK"]), f"{client} never called graft"
        pickle.dump(result, answers)
        answers.flush()
