# ${NAME} comes from the environment; the service reads it from secrets.env.
name: site
model: bento/src/bundle
storage: {folder: /var/lib/beltwatch}
http:
  install_token: ${BELTWATCH_INSTALL_TOKEN}
cameras:
  transfer-1:
    source: rtsp://viewer:${CAMERA_PASSWORD}@192.0.2.10/stream  # then draw its belt in the console
