"""Exit 0 if the service in this container is ready."""

import os
import sys
from http.client import HTTPConnection


def main() -> None:
    # Unlike urllib, this ignores the proxy variables that Docker may pass to a container.
    connection = HTTPConnection("127.0.0.1", int(os.environ["DHT4REC_PORT"]), timeout=4)
    try:
        connection.request("GET", "/readyz")
        reply = connection.getresponse()
        print(reply.read().decode())
    except OSError as error:
        sys.exit(f"The service does not answer: {error}")
    sys.exit(0 if reply.status == 200 else 1)


if __name__ == "__main__":
    main()
