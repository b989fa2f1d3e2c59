import type { components } from "./schema";

// The UI's names for the types that `npm run generate` makes from the OpenAPI document.
type Schemas = components["schemas"];

export type Agent = Schemas["Status"];
export type AgentMenu = Schemas["Menu"];
export type Answer = Schemas["Decision"];
export type Attachment = Schemas["Attachment"];
export type Batch = Schemas["Batch"];
export type BatchItem = Schemas["ListedItem"];
export type BatchPatch = Schemas["BatchPatch"];
export type BlobRef = Schemas["Blob"];
export type Block = Schemas["Block"];
export type BlockEvent = Schemas["Event"];
export type BlockPatch = Schemas["BlockPatch"];
export type Broadcast = Schemas["Broadcast"];
export type Capabilities = Schemas["Capabilities"];
export type CliSession = Schemas["CLISession"];
export type Diff = Schemas["Diff"];
export type Directory = Schemas["Listing"];
export type Edit = Schemas["Edit"];
export type FileDiff = Schemas["FileDiff"];
export type Hit = Schemas["SearchHit"];
export type Losses = Schemas["Deletion"];
export type Message = Schemas["Message"];
export type NewBatch = Schemas["NewBatch"];
export type NewBlock = Schemas["NewSession"];
export type NewFork = Schemas["NewFork"];
export type NewMessage = Schemas["NewMessage"];
export type PermissionMode = Block["permission_mode"];
export type SendMode = Message["mode"];
export type ServerInfo = Schemas["ServerInfo"];
export type Upload = Schemas["Image"];
export type Usage = Schemas["Usage"];
export type UsageGroup = Schemas["Group"];
export type UsageReport = Schemas["Report"];
export type Worker = Schemas["Worker"];
export type WorktreeFate = "keep" | "discard";
