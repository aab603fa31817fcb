# The image for deploy/:  docker build -t allot .
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package allot

# Plugins are shared libraries, so allot needs glibc, and theirs may be no newer than this image's.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /src/target/release/allot /usr/local/bin/allot
ENTRYPOINT ["/usr/local/bin/allot"]
