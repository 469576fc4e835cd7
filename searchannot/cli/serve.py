"""`searchannot serve`."""

from typing import Annotated
from urllib.parse import urlencode

from typer import Argument, Option

from searchannot.cli.options import Config, Model, OptionalCollection
from searchannot.extras import from_extra


def serve(
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="Pictures to step through: any source, or what `annotate` or `mine` wrote."),
    ] = None,
    collection: OptionalCollection = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help="Default: 8765, or the next that is free. 0 takes any.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="SEARCHANNOT_TOKEN", metavar="SECRET", help="What every client must give. Default: a new one."),
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Let in every user of this machine. Only on a loopback address.")
    ] = False,
    upload_limit: Annotated[int, Option(min=1, max=1024, metavar="MB", help="The largest request.")] = 32,
    config: Config = None,
    model: Model = None,
) -> None:
    """Serve a page for reviewing keywords, and a JSON API.

    The page shows why each keyword was given, and lets you accept, reject and add keywords.
    It prints the page's address, with the token that lets you in.
    Decisions are saved at once: in the collection or, without -c, in your data folder. Ctrl-C stops it.

    \b
    searchannot serve photos/
    searchannot serve photos/ keywords.jsonl -c collection/ --port 8000
    """
    from searchannot.cli.terminal import messages, reporting

    with from_extra("web", "`serve`"):
        from searchannot.web import server

    secret = server.settled_token(host, token, no_token=no_token)

    def announce(address: str) -> None:
        print(address + (f"?{urlencode({'token': secret})}" if secret else ""), flush=True)
        messages.print(f"Open that address to review. The API is described at {address}docs. Ctrl-C stops it.")

    with reporting():
        server.serve(
            collection,
            inputs or (),
            config=config,
            model=model,
            host=host,
            port=port,
            token=secret,
            upload_bytes=upload_limit << 20,
            on_ready=announce,
        )
