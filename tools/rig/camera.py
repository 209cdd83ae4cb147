import http.server
import json
import threading
import time
from functools import partial
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np
import soxr

from rig.broker import make_certificate
from rig.process import Program, free_port, is_listening, until

OUTPUT_OPTIONS = {"rtsp_transport": "tcp", "max_interleave_delta": "200000"}


class Cameras(Program):
    """MediaMTX, with streams that this process publishes to it."""

    def __init__(self, folder, password=None, packets_per_second=25):
        super().__init__(folder)
        self._packets_per_second = packets_per_second
        self.port, self.tls_port, self.password = free_port(), free_port(), password
        self.certificate, key = make_certificate(folder)
        self._streams = []
        users = [
            {
                "user": "any",
                "permissions": [{"action": "publish"}] + [{"action": "read"}] * (not password),
            }
        ]
        users += [{"user": "viewer", "pass": password, "permissions": [{"action": "read"}]}] * bool(
            password
        )
        settings = {
            "logLevel": "info",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspsAddress": f"127.0.0.1:{self.tls_port}",
            "rtspEncryption": "optional",
            "rtspServerCert": str(self.certificate),
            "rtspServerKey": str(key),
            "rtspTransports": ["tcp"],
            "authInternalUsers": users,
            "paths": {"all_others": {}},
        } | dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
        (folder / "mediamtx.yml").write_text(json.dumps(settings))

    def start(self):
        self.spawn(["mediamtx", self.folder / "mediamtx.yml"], cwd=self.folder)
        until(lambda: is_listening(self.port) and is_listening(self.tls_port))
        return self

    def url(self, path, tls=False, password=None):
        login = f"viewer:{quote(password or self.password, safe='')}@" if self.password else ""
        return f"rtsp{'s' * tls}://{login}127.0.0.1:{self.tls_port if tls else self.port}/{path}"

    def publish(
        self, path, samples=None, rate=16_000, codec="pcm_mulaw", codec_rate=8000, video=False
    ):
        """Loops the samples in real time, and starts again whenever the server is back."""
        stream = Stream(
            f"rtsp://127.0.0.1:{self.port}/{path}", samples, rate, codec, codec_rate, video
        )
        stream.ticks_per_second = self._packets_per_second
        self._streams.append(stream)
        stream.start()
        until(stream.flowing.is_set)
        return stream

    def close(self):
        for stream in self._streams:
            stream.stopping.set()
        self.kill()
        for stream in self._streams:
            stream.join()


class Stream(threading.Thread):
    def __init__(self, url, samples, rate, codec, codec_rate, video):
        super().__init__(daemon=True)
        self.flowing, self.stopping = threading.Event(), threading.Event()
        self.is_mute, self.ticks_per_second = False, 25
        self._url, self._codec, self._rate, self._video = url, codec, codec_rate, video
        self._pcm = (
            None
            if samples is None
            else (soxr.resample(samples, rate, codec_rate).clip(-1, 1) * 32_767).astype("i2")
        )

    def run(self):
        while not self.stopping.is_set():
            try:
                self._send()
            except av.FFmpegError:
                self.stopping.wait(0.2)

    def _send(self):
        with av.open(self._url, "w", format="rtsp", options=OUTPUT_OPTIONS) as output:
            audio = self._pcm is not None and output.add_stream(
                self._codec, rate=self._rate, layout="mono"
            )
            video = self._video and output.add_stream("mpeg4", rate=25, width=64, height=64)
            pace = self.ticks_per_second
            size, began, tick = self._rate // pace, time.monotonic(), 0
            while not self.stopping.wait(max(began + (tick + 1) / pace - time.monotonic(), 0)):
                if audio and not self.is_mute:
                    block = self._pcm.take(np.arange(tick * size, (tick + 1) * size), mode="wrap")
                    frame = av.AudioFrame.from_ndarray(block[None], format="s16", layout="mono")
                    frame.sample_rate, frame.pts = self._rate, tick * size
                    output.mux(audio.encode(frame))
                if video:
                    picture = av.VideoFrame.from_ndarray(np.zeros((96, 64), "u1"), format="yuv420p")
                    picture.pts = tick
                    output.mux(video.encode(picture))
                if (tick := tick + 1) == 5:
                    self.flowing.set()


class HlsCamera(http.server.ThreadingHTTPServer):
    """Lists a new segment of the samples as each is over, with three of them old at the start."""

    def __init__(self, folder, samples, rate, segment_seconds):
        folder.mkdir()
        options = {"hls_time": str(segment_seconds), "hls_list_size": "0"}
        with av.open(str(folder / "all.m3u8"), "w", format="hls", options=options) as output:
            stream = output.add_stream("aac", rate=rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = rate, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
        super().__init__(("127.0.0.1", 0), partial(_HlsRequest, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}/live.m3u8"
        self.segment_seconds, self.began = segment_seconds, None
        self.most_segments, self.requests_to_refuse = len(list(folder.glob("*.ts"))), 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def playlist(self):
        self.began = self.began or time.monotonic()
        listed = 3 + int((time.monotonic() - self.began) / self.segment_seconds)
        listed = min(listed, self.most_segments)
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{self.segment_seconds}"]
        lines.append(f"#EXT-X-MEDIA-SEQUENCE:{listed - 3}")
        for number in range(listed - 3, listed):
            lines += [f"#EXTINF:{self.segment_seconds},", f"all{number}.ts"]
        return "\n".join([*lines, ""])

    def close(self):
        self.shutdown()
        self.server_close()


class _HlsRequest(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.server.requests_to_refuse:
            self.server.requests_to_refuse -= 1
            return self.send_error(503)
        if self.path == "/live.m3u8":
            Path(self.directory, "live.m3u8").write_text(self.server.playlist())
        return super().send_head()
