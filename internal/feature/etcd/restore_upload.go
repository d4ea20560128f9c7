package etcd

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"go.etcd.io/etcd/api/v3/version"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/topoform/topoform/internal/feature/snapshot"
)

const clusterIDHeader = "X-Etcd-Cluster-ID"

// uploadToReceiver sends a snapshot to the receiver pod with the request that a leader uses to send one to a follower.
// The receiver writes the snapshot to disk before it handles the Raft message, which it then drops as outdated.
func (s *session) uploadToReceiver(ctx context.Context, o *restoreObservation, file snapshot.File) (err error) {
	transport := s.podTransport(o.pods[o.receiver.name], clientPort)
	transport.TLSClientConfig, err = s.clientTLSConfig(ctx, o.set)
	if err != nil {
		return err
	}
	url := o.set.url(0, clientPort) // The receiver serves the members' certificate, so use a member's host name.
	clusterID, memberID, err := fetchPeerIDs(ctx, transport, url)
	if err != nil {
		return err
	}
	content, err := file.Open(ctx, o.journal.Digest)
	if err != nil {
		return err
	}
	defer content.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/raft/snapshot", io.MultiReader(bytes.NewReader(snapshotMessage(memberID)), content))
	if err != nil {
		return err
	}
	request.Header.Set(clusterIDHeader, clusterID)
	request.Header.Set("X-Server-Version", version.Version)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(reason))
	}
	return nil
}

// fetchPeerIDs asks a one-member cluster for the cluster ID and the member ID that a peer's request must carry.
func fetchPeerIDs(ctx context.Context, transport *http.Transport, url string) (clusterID string, memberID uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/members", nil)
	if err != nil {
		return "", 0, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	var members []struct{ ID uint64 }
	if err := json.NewDecoder(response.Body).Decode(&members); err != nil {
		return "", 0, fmt.Errorf("%s: %w", response.Status, err)
	}
	if len(members) != 1 {
		return "", 0, errors.New("the receiver does not have exactly one member")
	}
	return response.Header.Get(clusterIDHeader), members[0].ID, nil
}

// snapshotMessage encodes the length-prefixed raftpb.Message {type: MsgSnap, to, term: 1, snapshot: {metadata: {index:
// 1}}}. It is encoded by hand because linking the raft package would slow the start of every command.
func snapshotMessage(to uint64) []byte {
	number := func(field protowire.Number, value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
	}
	nested := func(field protowire.Number, message []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), message)
	}
	const msgSnap = 7
	message := bytes.Join([][]byte{number(1, msgSnap), number(2, to), number(4, 1), nested(9, nested(2, number(2, 1)))}, nil)
	return append(binary.BigEndian.AppendUint64(nil, uint64(len(message))), message...)
}
