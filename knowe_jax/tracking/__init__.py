"""Following boxes through a video. It knows nothing of models, files or classes.

1. **Scheduling.** Frame differences give the speed of whatever moves. The detector runs three times
   while an object of the taught size crosses the frame, and at least every two seconds while
   anything changes. It does not run on a still scene.
2. **Following.** In every frame, each box is matched with its last detection by normalised
   cross-correlation, near where its velocity predicts. While occluded, it keeps that velocity. A
   new box is also followed backwards, so a crossing before its first detection counts.
3. **Association.** A detection continues the track that it overlaps most, or else a lost track
   nearby with similar colours. As in ByteTrack, weak detections continue tracks too. A track is
   confirmed once two of three consecutive runs find it. It ends when it leaves the frame, or is
   missed in three runs and for two seconds.
4. **Classification.** A track is classified once, from the mean scores of its three best views: at
   its first event, after eight seconds, or when it ends.

We use neither ByteTrack from `trackers`, which needs the desktop OpenCV, nor supervision's lines
and zones, which take all tracks one frame at a time and so cannot handle paths that are filled in
later. The tests compare our lines and zones with supervision's.
"""
