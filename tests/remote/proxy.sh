#!/usr/bin/env bash
# proxy.sh NGINX PORT SERVER-PORT: nginx before a server, in the current folder.
# It asks for TLS, a client certificate and two headers.
set -euo pipefail

if [ ! -f client.pem ]; then
  new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  signed=(-CA ca.pem -CAkey ca.key -addext 'basicConstraints=CA:FALSE')
  "${new[@]}" -subj /CN=ca -keyout ca.key -out ca.pem
  "${new[@]}" -subj /CN=server -keyout server.key -out server.pem "${signed[@]}" -addext subjectAltName=IP:127.0.0.1
  "${new[@]}" -subj /CN=client -keyout client.key -out client.pem "${signed[@]}"
fi 2>/dev/null

cat >nginx.conf <<CONF
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log calls.log;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  client_max_body_size 0;
  server {
    listen 127.0.0.1:$2 ssl http2;
    ssl_certificate server.pem;
    ssl_certificate_key server.key;
    ssl_client_certificate ca.pem;
    ssl_verify_client on;
    if (\$http_authorization != "Bearer sesame") { return 401; }
    if (\$http_x_team != "compilers") { return 403; }
    location / { grpc_pass 127.0.0.1:$3; }
  }
}
CONF
exec "$1" -p "$PWD" -c nginx.conf -e error.log
