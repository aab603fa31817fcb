# The image for deploy/:  docker build -t allot .
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package allot

# Plugins are shared libraries. Build your own against a glibc no newer than this one.
FROM debian:trixie-slim
COPY --from=build /src/target/release/allot /usr/local/bin/allot
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/allot"]
