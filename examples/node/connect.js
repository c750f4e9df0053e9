// A client for every RPC, built from protos/ as the program starts.
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const definition = loadSync("fitcast/v1/service.proto", {
  includeDirs: [fileURLToPath(new URL("../../protos", import.meta.url))],
  defaults: true, // Otherwise the first epoch's index, being 0, would be undefined.
  enums: String,
  longs: String,
});
const { FitcastService } = grpc.loadPackageDefinition(definition).fitcast.v1;

export function connect(address = process.env.FITCAST_ADDRESS || "127.0.0.1:50051") {
  return new FitcastService(address, grpc.credentials.createInsecure(), {
    "grpc.max_receive_message_length": -1,
  });
}
