"""The user's devices: their settings for the worker, which is another process, and their queues."""

from __future__ import annotations

import os

import tensorflow.compat.v1 as tf

from visualizable._tensorflow.live import copies
from visualizable._tensorflow.private import context
from visualizable._tensorflow.types import ConfigProto, Session

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def local(device: str) -> str:
    """Return where an op that was pinned to a device runs on this machine, or "" for anywhere."""
    try:
        spec = tf.DeviceSpec.from_string(device)
    except ValueError:
        return ""
    if spec.device_type == "GPU":
        return f"/device:GPU:{spec.device_index or 0}"
    return "/device:CPU:0" if spec.device_type == "CPU" else ""


def config_for_worker(session: Session | None, function: object) -> ConfigProto:
    """Return a copy of the user's configuration that takes GPU memory only as it is needed."""
    config: ConfigProto = tf.ConfigProto()
    config.CopyFrom(copies.config_of(session, function))
    if session is None and tf.config.experimental.list_physical_devices("GPU"):
        # A session with a configuration of its own ignores what `tf.config` has set.
        eager = context.context().config
        config.gpu_options.CopyFrom(eager.gpu_options)
        config.device_count["GPU"] = eager.device_count["GPU"]
    # TensorFlow refuses virtual devices that grow, and each has its own limit anyway.
    config.gpu_options.allow_growth = not config.gpu_options.experimental.virtual_devices
    return config


def environment(serialised: bytes) -> dict[str, str]:
    """Return the variables under which a process sees only the GPUs that a configuration does.

    All sessions of one process, and its eager code, must see the same GPUs.
    """
    config = tf.ConfigProto.FromString(serialised)
    chosen = [int(index) for index in config.gpu_options.visible_device_list.split(",") if index]
    grows = {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    if config.device_count.get("GPU") == 0 and tf.config.experimental.list_physical_devices("GPU"):
        return {**grows, _VISIBLE: "-1"}
    if not chosen:
        return grows
    # The list counts among the GPUs that this process can see.
    shown = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else None
    names = map(str, chosen) if shown is None else (shown[at] for at in chosen if at < len(shown))
    return {**grows, _VISIBLE: ",".join(names)}


def wait() -> None:
    """Return once the eager work that has been started is done, as a session's run does itself.

    A GPU and an asynchronous executor both keep the order of ops, so reading one more result waits
    for all before it. `async_wait` knows no GPU, and on 1.15 it deadlocks with a `py_func`.
    """
    gpus = tf.config.experimental.list_logical_devices("GPU")
    for device in ("/device:CPU:0", *(gpu.name for gpu in gpus)):
        with tf.device(device):
            tf.raw_ops.Neg(x=1.0).numpy()
