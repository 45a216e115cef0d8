"""Functions for a Worker to call. It must be able to import them."""

import os
import time


def process_id(device):
    print("drivers print, too", flush=True)
    return os.getpid()


def abort(device):
    os.abort()


def sleep(device):
    time.sleep(600)
