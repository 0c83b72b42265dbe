"""A ProxyCommand for SSH that delays every byte: python slow_link.py HOST PORT SECONDS_OF_A_ROUND_TRIP."""

import os
import queue
import socket
import sys
import threading
import time


def carry(read, write, delay):
    on_the_way = queue.SimpleQueue()

    def take():
        while data := read(1 << 16):
            on_the_way.put((time.monotonic() + delay, data))
        on_the_way.put((time.monotonic() + delay, b""))

    threading.Thread(target=take, daemon=True).start()
    while (each := on_the_way.get())[1]:
        time.sleep(max(0, each[0] - time.monotonic()))
        write(each[1])
    os._exit(0)


if __name__ == "__main__":
    host, port, round_trip = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    time.sleep(round_trip)  # TCP's handshake
    link = socket.create_connection((host, port))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with open(0, "rb", buffering=0) as source, open(1, "wb", buffering=0) as sink:
        threading.Thread(target=carry, args=(source.read, link.sendall, round_trip / 2), daemon=True).start()
        carry(link.recv, sink.write, round_trip / 2)
