/** The newest request that the mock model at this URL was sent, as JSON. */
export async function lastModelRequest(model: string): Promise<string> {
  const requests: unknown[] = await (await fetch(`${model}/mock/requests`)).json();
  return JSON.stringify(requests.at(-1));
}
