"""Facts about IR that the frontend and several passes share. Nothing here changes the IR or reports."""
