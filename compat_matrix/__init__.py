"""The compatibility matrix: apply each patch set to each release, and run its checks there."""
