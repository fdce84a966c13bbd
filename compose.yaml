# See docs/using/container.md.
services:
  knowe:
    build: .
    user: ${KNOWE_USER:-1000:1000}
    environment:
      KNOWE_TOKEN: ${KNOWE_TOKEN:?Set it to a long random text, which clients will send}
    ports:
      - ${KNOWE_ADDRESS:-127.0.0.1:8000}:8000
    volumes:
      - type: bind
        source: ${KNOWE_MODEL:?Set it to the folder of a model, such as ./shop}
        target: /model
        bind:
          create_host_path: false
      - cache:/cache
    read_only: true
    tmpfs:
      - /tmp  # Large uploads wait here.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true  # Or Python would ignore SIGTERM while it loads the model.
    stop_grace_period: 1m  # Requests under way are finished.
    restart: unless-stopped
    logging:
      driver: local  # It rotates its files.

volumes:
  cache:
