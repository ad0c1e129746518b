"""What samples say, and when there are enough. Pure, so stored cells can be judged again."""
