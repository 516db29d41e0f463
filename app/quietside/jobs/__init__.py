"""Long batches that survive a crash."""
