"""Analysis of a recorded run: a video file or a directory of frames."""
