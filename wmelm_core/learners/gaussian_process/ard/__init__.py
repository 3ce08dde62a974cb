"""The kernel for many inputs. It has automatic relevance determination (ARD): each input gets
scales of its own, which shrink to nothing if the input does not matter."""
