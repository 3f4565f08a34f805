"""An S3 endpoint on loopback that answers every request with one HTTP status."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pyarrow import fs

from docsieve.store.location import Location


@contextmanager
def answering(status):
    """Yields a bucket there, whose client does not retry."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        store = fs.S3FileSystem(
            anonymous=True,
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{server.server_port}",
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )
        try:
            yield Location(store, "bucket", "s3")
        finally:
            server.shutdown()
