import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** A self-signed certificate for loopback, as the `tls:` section takes it. */
export function selfSigned(folder: string): { cert_file: string; key_file: string } {
  const tls = { cert_file: join(folder, "cert.pem"), key_file: join(folder, "key.pem") };
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost".split(" ");
  const names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync("openssl", [...request, ...names, "-keyout", tls.key_file, "-out", tls.cert_file], { stdio: "ignore" });
  return tls;
}
