"""The approach that Frigate takes: for each source an ffmpeg process and a thread with its own
interpreter, which runs the whole of YAMNet on each 0.975 s window.

Usage: baseline.py YAMNET GATE BROKER_PORT INPUT...; port 0 prints, and `pulse` is the microphone.
"""

import os
import subprocess
import sys
import threading
import zipfile

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from ai_edge_litert.interpreter import Interpreter

WINDOW_SAMPLES, THRESHOLD = 15_600, 0.8


def listen(model, gate, source, publish):
    names = zipfile.ZipFile(model).read("yamnet_label_list.txt").decode().splitlines()
    network = Interpreter(model, num_threads=1)
    network.allocate_tensors()
    inputs, outputs = (
        network.get_input_details()[0]["index"],
        network.get_output_details()[0]["index"],
    )
    if source == "pulse":
        reading = ["-f", "pulse", "-i", "mic.monitor"]
    else:
        reading = ["-rtsp_transport", "tcp"] * source.startswith("rtsp") + ["-i", source]
    writing = ["-vn", "-threads", "1", "-f", "s16le", "-ar", "16000", "-ac", "1", "pipe:"]
    with subprocess.Popen(
        ["ffmpeg", "-nostdin", "-v", "quiet", "-threads", "1", *reading, *writing],
        stdout=subprocess.PIPE,
    ) as ffmpeg:
        while len(content := ffmpeg.stdout.read(2 * WINDOW_SAMPLES)) == 2 * WINDOW_SAMPLES:
            window = np.frombuffer(content, np.int16).astype(np.float32)
            if np.sqrt(window @ window / WINDOW_SAMPLES) >= gate:
                network.set_tensor(inputs, window / 32_768)
                network.invoke()
                for index in np.flatnonzero(network.get_tensor(outputs)[0] > THRESHOLD):
                    publish(names[index])


def main(model, gate, port, *sources):
    publish = print
    if int(port):
        from paho.mqtt.client import CallbackAPIVersion, Client

        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", int(port))
        client.loop_start()

        def publish(name):
            client.publish("baseline/heard", name)

    for source in sources:
        threading.Thread(target=listen, args=(model, float(gate), source, publish)).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
