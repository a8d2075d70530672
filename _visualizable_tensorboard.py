"""The loader that TensorBoard finds through the entry point in setup.cfg.

It stands outside the package, whose import may fail. TensorBoard must still start.
"""

from __future__ import annotations

import logging

from tensorboard.plugins import base_plugin


class Loader(base_plugin.TBLoader):  # type: ignore[misc]
    """The loader of the explorer's tab."""

    def load(self, context: base_plugin.TBContext) -> base_plugin.TBPlugin | None:
        """Return the plugin. If anything goes wrong, say so in one line and return None."""
        try:
            from visualizable._commands.tab.plugin import Plugin

            return Plugin(context)
        except Exception as error:
            logging.getLogger("tensorboard").warning(
                "The Explorer tab of visualizable is left out: %r", error
            )
            return None


loader = Loader()  # TensorBoard 1.14 takes a loader, but not its class.
