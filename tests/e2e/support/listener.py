"""Receives what `simulate` and `replay` send, with pyzmq."""

import json

import numpy as np
import zmq

from support import PATIENCE


def listen(lab, *words, socket=zmq.SUB):
    """Runs a command that sends one scan. Returns its messages' parts, and its output."""
    sender = lab.spawn(*words, "--publish", "tcp://127.0.0.1:0", "--rate", 0)
    endpoint = sender.expect(r"Publishing .* on (\S+)\n").group(1)
    messages = []
    with zmq.Context() as context, context.socket(socket) as receiver:
        receiver.rcvtimeo = PATIENCE * 1000
        receiver.linger = 0
        if socket == zmq.SUB:
            receiver.subscribe(b"")
        receiver.connect(endpoint)
        while not messages or b"halfturn-end-1.0" not in messages[-1][0]:
            messages.append(receiver.recv_multipart())
    assert sender.wait() == 0, sender.output
    return messages, sender.output


def frames_in(messages, frame_type):
    """The headers and the stacked pixels of one type of frame."""
    pairs = [(json.loads(parts[0]), parts[1]) for parts in messages if len(parts) == 2]
    pairs = [pair for pair in pairs if pair[0]["frame_type"] == frame_type]
    pixels = [np.frombuffer(data, head["type"]).reshape(head["shape"]) for head, data in pairs]
    return [head for head, _ in pairs], np.array(pixels)
