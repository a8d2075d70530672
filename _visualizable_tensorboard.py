"""TensorBoard loads this module, through the entry point in setup.cfg.

It stands outside the package, whose import fails without TensorFlow. TensorBoard must still start.
"""

from __future__ import annotations

from typing import Any

from tensorboard.plugins import base_plugin


class Loader(base_plugin.TBLoader):  # type: ignore[misc]
    """This loader gives TensorBoard the explorer's tab."""

    def load(self, context: Any) -> Any:
        """Return the plugin, or None if the package cannot be imported."""
        try:
            from visualizable._board.plugin import Plugin
        except ImportError:
            return None
        return Plugin(context)
