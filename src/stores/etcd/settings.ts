import { z } from "zod";
import { storeUrl } from "../address.js";

const text = z.string().min(1);
// The usual port is written in here, so that the address guard protects the port that is really used.
const member = storeUrl("https://etcd-0:2379").overwrite((url) =>
  url.replace(/^(\w+:\/\/[^/?#]+).*/, (_, origin: string) => (/:\d+$/.test(origin) ? origin : `${origin}:2379`)),
);

export const etcdSettings = z
  .strictObject({
    urls: z.array(member).min(1).describe("The members of the etcd cluster."),
    prefix: text.default("/reach/").describe("The folder of keys that Reach uses; one for each Reach in an etcd."),
    ca_file: text.optional().describe("The PEM certificates that sign etcd's own, if the system does not trust it."),
    cert_file: text.optional().describe("Reach's client certificate, in PEM. It is read again at each connection."),
    key_file: text.optional().describe("The key of cert_file, in PEM."),
    user: text.optional().describe("An etcd user with readwrite on the prefix."),
    password: text.optional().describe("The password of that user."),
    keep_history_seconds: z
      .number()
      .min(0)
      .max(604_800)
      .default(300)
      .describe("Reach compacts older revisions of an etcd that holds no keys but its own. 0 never compacts."),
    start_timeout_seconds: z.number().positive().max(3600).default(30).describe("How long a start waits for etcd."),
  })
  .superRefine((settings, context) => {
    const complain = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
    if (!settings.cert_file !== !settings.key_file) complain("key_file", "cert_file and key_file go together");
    if (!settings.user !== !settings.password) complain("password", "user and password go together");
    if ((settings.ca_file || settings.cert_file) && settings.urls.some((url) => !/^https:/i.test(url))) {
      complain("urls", "must all start with https:// when ca_file or cert_file is set");
    }
  });

export type EtcdSettings = z.infer<typeof etcdSettings>;
