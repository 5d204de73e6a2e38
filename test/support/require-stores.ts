import { beforeEach } from "vitest";

beforeEach(({ skip }) => skip(!process.env.REACH_TEST_ETCD, "needs etcd and PostgreSQL"));
