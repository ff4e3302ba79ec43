# docker compose up                       one server, on 127.0.0.1:8000
# docker compose run --rm import-gsm2016  add the published GSM2016 to the models volume
# docker compose up proxy                 two replicas behind a caching nginx, on 127.0.0.1:8080
name: gsm

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gsm: &gsm
  <<: *confined
  build: .
  init: true

x-server: &server
  <<: *gsm
  env_file:
    - path: gsm.env
      required: false
  volumes: ["models:/models:ro"]
  restart: unless-stopped
  # Longer than GSM_SHUTDOWN_SECONDS, so that answers under way can end.
  stop_grace_period: 70s

services:
  gsm:
    <<: *server
    ports: ["${PUBLISH_ON:-127.0.0.1:8000}:8000"]

  import-gsm2016:
    <<: *gsm
    profiles: [import]
    command: [gsm-build, import, gsm2016]
    volumes: ["models:/models"]
    healthcheck:
      disable: true

  replica:
    <<: *server
    profiles: [replicas]
    deploy:
      replicas: ${REPLICAS:-2}

  proxy:
    <<: *confined
    profiles: [replicas]
    image: nginxinc/nginx-unprivileged:stable-alpine
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["${PUBLISH_ON:-127.0.0.1:8080}:8080"]
    depends_on:
      replica:
        condition: service_healthy
        # nginx looks up the replicas' addresses when it starts.
        restart: true
    restart: unless-stopped
    stop_grace_period: 70s

volumes:
  models:
