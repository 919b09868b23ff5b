"""Settings of the Hugging Face hub's client."""

_MAX_TIMEOUT_SECONDS = 24 * 60 * 60


def clamp_hub_timeouts() -> None:
    """The client passes these to epoll, which raises OverflowError above 2**31 milliseconds.

    A caching proxy's environment may set such a value to mean no timeout. Transformers reads the same constants.
    """
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
