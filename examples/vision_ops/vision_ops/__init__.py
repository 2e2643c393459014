"""Importing this package registers `vision::nms` and `vision::roi_align` with vkarray."""

from vision_ops.alignment import roi_align
from vision_ops.suppression import nms

__all__ = ["nms", "roi_align"]
