// Release 1.17.0 was published without its type declarations; it re-exports this package.
declare module "onnxruntime-node" {
  import * as runtime from "onnxruntime-common";
  export = runtime;
}
