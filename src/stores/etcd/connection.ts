import { readFileSync } from "node:fs";
import { createSecureContext, type SecureContext } from "node:tls";
import { type CallOptions, Channel, type ChannelOptions, InterceptingCall, type Interceptor } from "@grpc/grpc-js";
import { Etcd3, type IDuplexStream, type IWatchRequest, type IWatchResponse } from "etcd3";
import { messageOf, UserError } from "../../base/errors.js";
import { HandshakeCredentials } from "../../base/outbound/grpc-credentials.js";
import { bareHost } from "../../base/outbound/proxies.js";
import type { EtcdSettings } from "./settings.js";

const DEADLINE_MS = 10_000;
const STALE_TOKEN = /invalid auth token|revision of auth store is old|user name is empty/;
const SIGN_IN = "etcd asks for a user and password";

// etcd3 would repeat a write whose reply was lost, and then report a conflict with its own first try.
const ONE_ATTEMPT = { execute: async (attempt: () => unknown) => attempt() } as never;

/** Shared by one connection after another, since signing in costs etcd a password hash. */
export interface Login {
  token?: string;
}

/**
 * The client of one etcd member. Left to itself, etcd3 spreads calls over all members, a cut-off one included, and
 * leaks a channel whenever it signs in; so Reach chooses the member and signs in itself.
 */
export class Connection {
  readonly #client: Etcd3;
  readonly #settings: EtcdSettings;
  readonly #login: Login;
  readonly #calls = new Set<Promise<unknown>>();
  #signingIn: Promise<void> | undefined;

  constructor(url: string, settings: EtcdSettings, login: Login) {
    this.#settings = settings;
    this.#login = login;
    const { protocol, hostname, port } = new URL(url);
    const tls =
      protocol === "https:" ? { host: bareHost(hostname), secureContext: readCertificates(settings) } : undefined;
    this.#client = new Etcd3({
      hosts: `${protocol}//${hostname}:${port || (protocol === "https:" ? 443 : 80)}`,
      faultHandling: { global: ONE_ATTEMPT, host: () => ONE_ATTEMPT },
      grpcOptions: {
        // Otherwise a new connection could be handed the dead socket that it is meant to replace.
        "grpc.use_local_subchannel_pool": 1,
        "grpc.enable_http_proxy": 0,
        "grpc.service_config_disable_resolution": 1,
        "grpc.max_receive_message_length": -1,
        interceptors: [addMetadata(login)],
        channelFactoryOverride: (address: string, _credentials: unknown, options: ChannelOptions) =>
          new Channel(address, new HandshakeCredentials({ tls }), options),
      },
    });
  }

  /**
   * Sends a request once, with a deadline. It is sent again only if etcd rejected the token, in which case etcd did
   * nothing.
   */
  async call<T>(send: (client: Etcd3, options: CallOptions) => Promise<T>): Promise<T> {
    const attempt = () => send(this.#client, { deadline: Date.now() + DEADLINE_MS });
    const call = (async () => {
      if (this.#settings.user && this.#login.token === undefined) await this.#signIn();
      return attempt().catch(async (error: unknown) => {
        if (!this.#settings.user || !messageOf(error).includes(SIGN_IN)) throw error;
        await this.#signIn();
        return attempt();
      });
    })();
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  watch(): Promise<IDuplexStream<IWatchRequest, IWatchResponse>> {
    return this.#client.watchClient.watch();
  }

  /** Lets the calls under way finish, since the member may only be slow. */
  retire(): void {
    void Promise.allSettled(this.#calls).then(() => this.#client.close());
  }

  #signIn(): Promise<void> {
    this.#signingIn ??= this.#client.auth
      .authenticate(
        { name: this.#settings.user, password: this.#settings.password },
        { deadline: Date.now() + DEADLINE_MS },
      )
      .then(({ token }) => {
        this.#login.token = token;
      })
      .finally(() => {
        this.#signingIn = undefined;
      });
    return this.#signingIn;
  }
}

function addMetadata(login: Login): Interceptor {
  return (options, next) =>
    new InterceptingCall(next(options), {
      start(metadata, _listener, proceed) {
        // A member that has lost its leader then says so at once, instead of keeping the call waiting.
        metadata.set("hasleader", "true");
        if (login.token && !options.method_definition.path.endsWith("/Authenticate")) {
          metadata.set("token", login.token);
        }
        proceed(metadata, {
          // The message is reworded, because etcd3 resends for ever when it sees etcd's original text.
          onReceiveStatus: (status, pass) =>
            pass(STALE_TOKEN.test(status.details) ? { ...status, details: SIGN_IN } : status),
        });
      },
    });
}

function readCertificates(settings: EtcdSettings): SecureContext {
  const read = (key: "ca_file" | "cert_file" | "key_file") => {
    try {
      return settings[key] === undefined ? undefined : readFileSync(settings[key]);
    } catch (cause) {
      throw new UserError(`etcd.${key} cannot be read: ${messageOf(cause)}`, { cause });
    }
  };
  return createSecureContext({ ca: read("ca_file"), cert: read("cert_file"), key: read("key_file") });
}

/** Whether the failure lies in the settings, so that waiting will not help. */
export function isMisconfigured(error: unknown): boolean {
  const denied = /authentication failed|authentication is not enabled|permission denied/;
  return error instanceof UserError || denied.test(messageOf(error)) || messageOf(error).includes(SIGN_IN);
}
