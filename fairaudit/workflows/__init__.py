"""The orchestrator: each module runs one job from inputs to stored results."""
