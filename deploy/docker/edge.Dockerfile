FROM golang:1.26.8-alpine AS build
ARG GOPROXY
RUN apk add --no-cache git
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/edgelink-edge

FROM openresty/openresty:1.27.1.2-alpine
RUN mkdir /data && chown 10001:10001 /data
COPY --from=build /out/edgelink-edge /usr/local/bin/
USER 10001:10001
ENV EDGELINK_DATA=/data EDGELINK_LISTEN=0.0.0.0:8080 EDGELINK_NGINX=true
EXPOSE 8080
# The agent starts and stops OpenResty. The base image's stop signal would kill the agent without a clean shutdown.
STOPSIGNAL SIGTERM
ENTRYPOINT ["edgelink-edge"]
CMD []
