"""Playing items that are in no file."""

from polarlab.app.workflows.live.playlist import Playlist


def playlist_of(opened):
    playlist = Playlist([opened.path], [len(opened)])
    playlist._open, playlist._open_number = opened, 0
    return playlist
