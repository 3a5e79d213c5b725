FROM golang:1.26.8-alpine AS build
ARG GOPROXY
RUN apk add --no-cache git
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/edgelink

FROM alpine:3.22.1
# A new volume takes the owner of the folder that it is first mounted on, and keeps that owner once it holds a file.
RUN for dir in /data /secrets/all /secrets/mysql /secrets/redis /secrets/nats /secrets/control /secrets/edge /secrets/monitoring; do \
      mkdir -p $dir && touch $dir/.keep && chown -R 10001:10001 $dir; \
    done
COPY --from=build /out/edgelink /usr/local/bin/
COPY deploy/docker/make-secrets /usr/local/bin/
USER 10001:10001
WORKDIR /data
EXPOSE 8081
ENTRYPOINT ["edgelink"]
CMD ["control"]
