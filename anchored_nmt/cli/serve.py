"""anchored-nmt serve."""

from contextlib import closing
from typing import Annotated

from typer import Option

from anchored_nmt.cli import options


def serve(
    run: options.Model,
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes any that is free.")] = 5000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. On any but a loopback address, clients need a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="ANCHORED_NMT_TOKEN", help="By default, one is made up where it is needed."),
    ] = None,
    engine: options.Engine = None,
    device: options.Device = "auto",
    encoding: options.Encoding = "utf-8",
) -> None:
    """Serve a page on which to translate and correct, and LibreTranslate's API."""
    from anchored_nmt.serving.server import Server

    options.unwind_on_sigterm()
    with closing(Server(run, host, port, token, device, encoding, engine)) as server:
        options.print_notice(f"Open {server.url} in a browser. Ctrl-C stops the server.")
        server.run()
